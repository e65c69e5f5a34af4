package dev.adder.chat;

import dev.adder.grammar.Rule;
import dev.adder.grammar.Rules;
import java.util.List;
import java.util.regex.Pattern;

/**
 * The tags of a syntax that has one for each argument.
 *
 * @param header finds a tool's name in its first group, an argument's in its second, or else a
 *     call's end. No name holds a closing tag, which a stream would show before the name's own end.
 * @param padding what stands on either side of a value
 */
record CallTags(
    Pattern header,
    String beforeName,
    String afterName,
    String beforeKey,
    List<String> afterKey,
    String padding,
    String afterValue,
    String end) {
  static final CallTags QWEN =
      new CallTags(
          Pattern.compile(
              "(?:<function=((?:(?!</)[^>])*+)|<parameter=((?:(?!</)[^>])*+))>"
                  + "(?:\\n|(?=[^\\n]))|</function>"),
          "<function=",
          ">",
          "<parameter=",
          List.of(">"),
          "\n",
          "</parameter>",
          "</function>");
  static final CallTags MINIMAX =
      new CallTags(
          Pattern.compile(
              "<invoke name=\"((?:(?!</)[^\"])*+)\">|<parameter"
                  + " name=\"((?:(?!</)[^\"])*+)\">|</invoke>"),
          "<invoke name=\"",
          "\">",
          "<parameter name=\"",
          List.of("\">"),
          "",
          "</parameter>",
          "</invoke>");
  static final CallTags GLM =
      new CallTags(
          Pattern.compile(
              "<tool_call>\\s*([^\\s<]+)(?=[\\s<])|<arg_key>([^<]*)</arg_key>\\s*<arg_value>|</tool_call>"),
          "",
          "",
          "<arg_key>",
          List.of("</arg_key>", "<arg_value>"),
          "",
          "</arg_value>",
          "</tool_call>");

  /**
   * Returns the rule for what lies between an argument's name and its value, after the first tag.
   */
  Rule beforeValue() {
    return afterKey.size() == 1
        ? Rules.DONE
        : Rules.sequence(Rules.SPACE, Rules.text(afterKey.getLast()));
  }
}
