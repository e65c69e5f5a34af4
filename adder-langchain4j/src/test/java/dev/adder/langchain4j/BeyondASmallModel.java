package dev.adder.langchain4j;

import dev.adder.testing.RealModels;
import java.lang.reflect.Method;
import java.util.Set;
import org.junit.jupiter.api.extension.ConditionEvaluationResult;
import org.junit.jupiter.api.extension.ExecutionCondition;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * Skips the suites' tests that judge the model, unless {@code -Dadder.model} names an abler one.
 */
final class BeyondASmallModel implements ExecutionCondition {
  private static final Set<String> TESTS =
      Set.of(
          "should_execute_a_tool_then_answer",
          "should_execute_a_tool_then_answer_respecting_JSON_response_format_with_schema",
          "should_execute_multiple_tools_in_parallel_then_answer",
          "should_execute_tool_then_return_structured_output",
          "should_execute_a_tool_without_arguments_then_answer",
          "should_execute_tool_without_arguments",
          "should_force_LLM_to_execute_any_tool",
          "should_force_LLM_to_execute_specific_tool",
          "should_keep_memory_consistent_when_streaming_using_immediate_tool",
          "should_respect_JSON_response_format",
          "should_respect_system_message");

  @Override
  public ConditionEvaluationResult evaluateExecutionCondition(ExtensionContext context) {
    boolean judgesModel =
        context.getTestMethod().map(Method::getName).filter(TESTS::contains).isPresent();
    return judgesModel && Models.CHAT.equals(RealModels.CHAT)
        ? ConditionEvaluationResult.disabled("Too hard for 135M parameters. Pass -Dadder.model.")
        : ConditionEvaluationResult.enabled("The model may pass it.");
  }
}
