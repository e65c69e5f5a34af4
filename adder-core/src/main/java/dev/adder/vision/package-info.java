/** Models of images: all that the scenes see of the core. */
@NullMarked
package dev.adder.vision;

import org.jspecify.annotations.NullMarked;
