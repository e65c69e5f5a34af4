/**
 * A model as a flat list of steps: all that an architecture says, and all that a back end hears.
 */
package dev.adder.program;
