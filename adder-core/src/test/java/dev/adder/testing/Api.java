package dev.adder.testing;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.io.IOException;
import java.io.InputStream;
import java.lang.module.ModuleDescriptor;
import java.lang.reflect.Executable;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** Checks a package against the baseline that its module records in api.txt. */
public final class Api {
  private Api() {}

  /** Fails if a recorded signature is gone, or, unless -Dadder.api.record is given, one is new. */
  public static void assertKept(String name) throws IOException {
    Path file = Path.of("api.txt");
    List<String> recorded = Files.exists(file) ? Files.readAllLines(file, UTF_8) : List.of();
    List<String> now =
        new ClassFileImporter()
            .withImportOption(new ImportOption.DoNotIncludeTests()).importPackages(name).stream()
                .filter(type -> type.getPackageName().equals(name))
                .map(JavaClass::reflect)
                .filter(Api::isVisible)
                .flatMap(Api::signatures)
                .map(line -> line.replace("java.lang.", ""))
                .sorted()
                .toList();
    assertThat(now).as("Released signatures must stay").isNotEmpty().containsAll(recorded);
    if (Boolean.getBoolean("adder.api.record")) Files.write(file, now, UTF_8);
    else assertThat(recorded).as("Record additions with -Dadder.api.record=true").containsAll(now);
  }

  /** Fails if a module uses a package of core that core's module-info does not export to it. */
  public static void assertUsesOnlyExports(String module) throws IOException {
    ModuleDescriptor core;
    try (InputStream in =
        Files.newInputStream(Path.of("../adder-core/target/classes/module-info.class"))) {
      core = ModuleDescriptor.read(in);
    }
    assertThat(
            new ClassFileImporter()
                    .withImportOption(new ImportOption.DoNotIncludeTests())
                    .importPackages(module)
                    .stream()
                    .flatMap(type -> type.getDirectDependenciesFromSelf().stream())
                    .map(dependency -> dependency.getTargetClass().getPackageName())
                    .filter(
                        name ->
                            name.startsWith("dev.adder")
                                && !name.equals(module)
                                && !name.equals("dev.adder.image"))
                    .distinct())
        .isNotEmpty()
        .isSubsetOf(
            core.exports().stream()
                .filter(each -> !each.isQualified() || each.targets().contains(module))
                .map(ModuleDescriptor.Exports::source)
                .toList());
  }

  private static boolean isVisible(Class<?> type) {
    return Modifier.isPublic(type.getModifiers())
        && (type.getEnclosingClass() == null || isVisible(type.getEnclosingClass()));
  }

  private static Stream<String> signatures(Class<?> type) {
    Stream<String> parents =
        Stream.concat(
                Stream.ofNullable(type.getGenericSuperclass()),
                Stream.of(type.getGenericInterfaces()))
            .filter(parent -> !parent.equals(Object.class))
            .map(parent -> "is " + parent.getTypeName());
    Stream<String> members =
        Stream.<Member[]>of(
                type.getDeclaredConstructors(), type.getDeclaredMethods(), type.getDeclaredFields())
            .flatMap(Stream::of)
            .filter(
                member ->
                    (member.getModifiers() & (Modifier.PUBLIC | Modifier.PROTECTED)) != 0
                        && !member.isSynthetic())
            .map(
                member ->
                    member instanceof Executable code
                        ? code.toGenericString()
                        : ((Field) member).toGenericString())
            .map(text -> text.replace(type.getName() + ".", "").replace("synchronized ", ""));
    return Stream.of(Stream.of(type.toGenericString()), parents, members)
        .flatMap(lines -> lines)
        .map(line -> type.getSimpleName() + ": " + line);
  }
}
