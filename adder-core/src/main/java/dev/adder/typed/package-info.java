/** Records as JSON Schemas, and as JSON. */
@NullMarked
package dev.adder.typed;

import org.jspecify.annotations.NullMarked;
