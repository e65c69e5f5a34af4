package dev.adder.spark;

import java.util.List;
import java.util.stream.Stream;
import scala.collection.immutable.Seq;
import scala.jdk.javaapi.CollectionConverters;

/** Crosses between Java's lists and Scala's. */
final class Seqs {
  private Seqs() {}

  static <T> List<T> list(scala.collection.Seq<T> items) {
    return CollectionConverters.asJava(items);
  }

  static <T> Seq<T> of(List<? extends T> items) {
    return CollectionConverters.asScala(List.<T>copyOf(items)).toList();
  }

  static <T> Seq<T> join(Seq<? extends T> first, List<? extends T> more) {
    return of(Stream.<T>concat(list(first).stream(), more.stream()).toList());
  }
}
