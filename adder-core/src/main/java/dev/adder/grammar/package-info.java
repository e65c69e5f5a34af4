/** Rules that say which bytes may come next in an answer, and JSON Schema as such rules. */
package dev.adder.grammar;
