/** Adder's models in LangChain4j. The caller loads a model, and closes it. */
@org.jspecify.annotations.NullMarked
package dev.adder.langchain4j;
