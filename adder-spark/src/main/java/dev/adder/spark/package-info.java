/** Adder's models as functions of Spark SQL, which Spark finds on its class path. */
@org.jspecify.annotations.NullMarked
package dev.adder.spark;
