/** Tokenizers: text to tokens and back. */
package dev.adder.text;
