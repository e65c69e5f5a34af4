/** Plain loops in a fixed order: the oracle for the other back ends. */
package dev.adder.backend.reference;
