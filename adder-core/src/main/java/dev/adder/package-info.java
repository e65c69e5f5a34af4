/** Adder's public API. Start at {@link dev.adder.Adder#load(String)}. */
package dev.adder;
