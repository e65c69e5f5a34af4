# Counts the skipped tests in JUnit's XML reports, by their class and the reason.
BEGIN { RS = "<" }

function attribute(name,    value) {
  if (!match($0, " " name "=\"[^\"]*")) return ""
  value = substr($0, RSTART + length(name) + 3, RLENGTH - length(name) - 3)
  gsub(/&quot;|&apos;/, "'", value)
  gsub(/&gt;/, ">", value)
  sub(/&#10;.*/, "", value)
  return value
}

/^testcase / {
  class = attribute("classname")
  if (class == "") class = attribute("name")
  sub(/.*\./, "", class)
}

function note(reason) {
  sub(/^(Assumption failed: )?(skipped: )?/, "", reason)
  count[class (reason == "" ? "" : ": " reason)]++
}

# A failed assumption has no message, and its reason heads the stack trace that follows.
traced {
  traced = 0
  sub(/\n.*/, "")
  note(sub(/^!\[CDATA\[[^ ]*Exception: /, "") ? $0 : "")
}

/^skipped/ {
  if (attribute("message") == "") traced = 1
  else note(attribute("message"))
}

END { for (each in count) printf "  %s (%d)\n", each, count[each] }
