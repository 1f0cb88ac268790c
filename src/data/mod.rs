//! JSON, YAML, TOML and INI as values, and encrypted files. Knows nothing of hosts or the language.
