"""Hugging Face data sets. `source` has the public function, and `plan` what the engine calls."""
