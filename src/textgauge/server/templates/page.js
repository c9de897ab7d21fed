"use strict";
const part = (id) => document.getElementById(id);
let asking = null;

async function explanation(signal) {
  const headers = { "Content-Type": "application/json", Accept: "text/html" };
  if (part("token")) headers.Authorization = `Bearer ${part("token").value.trim()}`;
  const body = JSON.stringify({ row: { candidate: part("candidate").value, reference: part("reference").value } });
  const response = await fetch("v1/explain", { method: "POST", headers, body, signal }).catch(() => {
    throw new Error("The server did not answer. Check that it is running.");
  });
  if (response.ok) return response.text();
  // A proxy's refusal is not ours, and may not be JSON.
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.error ?? `The request failed with status ${response.status}.`);
}

document.forms[0].addEventListener("submit", async (event) => {
  event.preventDefault();
  asking?.abort();
  const { signal } = (asking = new AbortController());
  part("status").textContent = "Working…";
  const [html, problem] = await explanation(signal).then((text) => [text, ""], (error) => ["", error.message]);
  if (signal.aborted) return;
  // The server escapes the texts, and the page's policy lets no other script run.
  part("result").innerHTML = html;
  part("problem").textContent = problem;
  part("status").textContent = "";
});
