/** Pictures as pixels, and the ways in which a model's processor cuts them up. */
@NullMarked
package dev.adder.picture;

import org.jspecify.annotations.NullMarked;
