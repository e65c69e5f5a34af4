package dev.adder.cli;

import dev.adder.Status;
import dev.adder.chat.TextModel;
import dev.adder.io.TextFile;
import dev.adder.template.Template;
import dev.adder.text.TextProfile;
import java.nio.file.Path;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "template", description = "Print a rendered chat template, exactly.")
final class TemplateCommand implements Runnable {
  @Parameters(paramLabel = "MODEL|FILE.jinja", description = "A model, or a template in a file.")
  String source = "";

  @Option(
      names = "--vars",
      paramLabel = "FILE",
      description = "A JSON object of variables, such as messages and tools.")
  @Nullable Path variablesFile;

  @Option(
      names = "--now",
      paramLabel = "TIME",
      description = "Fix the clock, as in 2026-01-15T12:00.")
  @Nullable LocalDateTime now;

  @Mixin JsonOption json = new JsonOption();

  @Override
  public void run() {
    Path path = Reporter.hub().locate(source, true);
    Map<String, @Nullable Object> variables = new HashMap<>();
    String template;
    if (source.matches("(?is).*\\.(jinja2?|j2)")) {
      template = TextFile.read(path);
    } else {
      TextProfile profile = TextProfile.open(path);
      template = profile.template();
      if (template == null)
        throw Status.NOT_FOUND.error(
            "%s has no chat template. Name an instruct model, or a .jinja file.", source);
      variables = TextModel.templateVariables(profile);
    }
    if (variablesFile != null) {
      if (!(Input.json(variablesFile) instanceof Map<?, ?> given))
        throw Status.INVALID_ARGUMENT.error(
            "%s should hold a JSON object, such as {\"messages\": []}.", variablesFile);
      for (Map.Entry<?, ?> entry : given.entrySet())
        variables.put(entry.getKey().toString(), entry.getValue());
    }
    String text =
        new Template(template)
            .render(variables, now == null ? LocalDateTime.now(ZoneId.systemDefault()) : now)
            .toString();
    if (json.wanted) Console.printJson(Map.of("text", text));
    else Console.print(text);
  }
}
