/** Rounding weights, choosing their formats, writing them, and measuring what was lost. */
package dev.adder.quantise;
