/** Adder's models in Spring AI. The caller loads a model, and closes it. */
@org.jspecify.annotations.NullMarked
package dev.adder.spring;
