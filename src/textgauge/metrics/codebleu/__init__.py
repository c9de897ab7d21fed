"""CodeBLEU (Ren et al., 2020): words, keywords, syntax trees and data flow."""
