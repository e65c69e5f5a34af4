/** Weight formats, and matrices whose rows are read on demand. */
package dev.adder.tensor;
