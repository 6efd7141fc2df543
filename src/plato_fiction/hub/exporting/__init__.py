"""From a checkpoint to what other runtimes load: the base's own architecture, a GGUF file and an Ollama Modelfile."""
