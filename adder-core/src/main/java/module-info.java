import org.jspecify.annotations.NullMarked;

/** Adder's library. Only the package {@code dev.adder} is for users. */
@NullMarked
module dev.adder {
  requires jdk.management;
  requires org.apache.commons.io;
  requires tools.jackson.core;
  requires static jdk.incubator.vector;
  requires static transitive org.jspecify;

  exports dev.adder;
  exports dev.adder.backend to
      dev.adder.scene,
      dev.adder.cuda,
      dev.adder.vulkan;
  exports dev.adder.io to
      dev.adder.scene,
      dev.adder.cuda,
      dev.adder.vulkan;
  exports dev.adder.program to
      dev.adder.scene,
      dev.adder.cuda,
      dev.adder.vulkan;
  exports dev.adder.tensor to
      dev.adder.scene,
      dev.adder.cuda,
      dev.adder.vulkan;
  exports dev.adder.engine to
      dev.adder.scene;
  exports dev.adder.format to
      dev.adder.scene;
  exports dev.adder.hub to
      dev.adder.scene;
  exports dev.adder.model to
      dev.adder.scene;

  uses dev.adder.backend.Backend;
}
