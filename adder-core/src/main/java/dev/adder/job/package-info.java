/**
 * What a job gives its reader, and how busy an engine is: with {@code chat}, all that the server
 * sees.
 */
@NullMarked
package dev.adder.job;

import org.jspecify.annotations.NullMarked;
