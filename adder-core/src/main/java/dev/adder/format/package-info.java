/** Model files: GGUF, safetensors and Viper. They are mapped, and trusted in nothing. */
package dev.adder.format;
