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

  // What a back end builds on.
  exports dev.adder.backend to
      dev.adder.cuda,
      dev.adder.vulkan;
  exports dev.adder.program to
      dev.adder.cuda,
      dev.adder.vulkan;
  exports dev.adder.tensor to
      dev.adder.cuda,
      dev.adder.vulkan;
  exports dev.adder.picture to
      dev.adder.image,
      dev.adder.scene;

  // The server's way in is chat.TextModel, and the scenes' is vision.SceneNetwork.
  exports dev.adder.chat to
      dev.adder.server;
  exports dev.adder.job to
      dev.adder.server;
  exports dev.adder.vision to
      dev.adder.scene;
  exports dev.adder.io to
      dev.adder.server,
      dev.adder.scene,
      dev.adder.cuda,
      dev.adder.vulkan;

  uses dev.adder.backend.Backend;
  uses dev.adder.picture.Picture.Reader;
}
