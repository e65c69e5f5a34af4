package dev.adder;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.classes;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LayersTest {
  private static final JavaClasses CORE =
      new ClassFileImporter()
          .withImportOption(new ImportOption.DoNotIncludeTests())
          .importPackages("dev.adder");

  @ParameterizedTest
  @CsvSource({
    "io, io tensor format hub text template model backend quantise grammar typed engine chat"
        + " vision speech picture",
    "job, job engine chat speech",
    "speech, speech chat",
    "vision, vision",
    "typed, typed chat",
    "tensor, tensor format program model backend quantise engine",
    "format, format text model quantise engine chat vision speech",
    "program, program model backend quantise engine chat vision speech",
    "model, model text quantise engine chat vision speech",
    "backend, backend quantise engine chat vision speech",
    "text, text template quantise engine chat speech",
    "template, template chat",
    "quantise, quantise engine",
    "grammar, grammar engine chat",
    "hub, hub engine chat vision",
    "engine, engine chat vision speech"
  })
  void importsFlowOneWay(String layer, String users) {
    String[] packages =
        Stream.of(users.split(" ", -1))
            .map(name -> "dev.adder." + name + "..")
            .toArray(String[]::new);
    classes()
        .that()
        .resideInAPackage("dev.adder." + layer + "..")
        .should()
        .onlyHaveDependentClassesThat()
        .resideInAnyPackage(packages)
        .check(CORE);
  }

  @Test
  void picturesKnowOfNoModel() {
    classes()
        .that()
        .resideInAPackage("dev.adder.picture")
        .should()
        .onlyHaveDependentClassesThat()
        .haveNameMatching("dev\\.adder\\.((picture|model|engine|chat)\\..*|Image)")
        .check(CORE);
  }

  @Test
  void onlyTheEntryPointsKnowTheTopLayer() {
    classes()
        .that()
        .resideInAPackage("dev.adder.chat")
        .should()
        .onlyHaveDependentClassesThat()
        .haveNameMatching("dev\\.adder\\.(chat\\..*|Adder|Request|Tool)")
        .check(CORE);
  }
}
