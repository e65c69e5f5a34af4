/** Photos to a 3D scene. Start at {@link dev.adder.scene.Scene#reconstruct}. */
@org.jspecify.annotations.NullMarked
package dev.adder.scene;
