/**
 * Jinja, as transformers sets it up for chat templates. The interpreter is our own because its
 * strings must remember which characters came from the user, and its work must be bounded.
 */
package dev.adder.template;
