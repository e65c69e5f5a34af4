/** Programs that show the library. The manual's snippets are taken from them. */
@org.jspecify.annotations.NullMarked
package dev.adder.examples;
