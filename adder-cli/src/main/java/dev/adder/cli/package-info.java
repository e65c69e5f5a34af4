/** The adder command. Results go to standard output, and all else to standard error. */
package dev.adder.cli;
