/** Makes Spring AI's beans from the properties under {@code spring.ai.adder}, which are its API. */
@org.jspecify.annotations.NullMarked
package dev.adder.spring.boot;
