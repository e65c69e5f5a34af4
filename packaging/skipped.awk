# Counts the skipped tests in JUnit's XML reports, by their class and the reason.
BEGIN { RS = "<" }

function attribute(name,    value) {
  if (!match($0, " " name "=\"[^\"]*")) return ""
  value = substr($0, RSTART + length(name) + 3, RLENGTH - length(name) - 3)
  gsub(/&quot;|&apos;/, "'", value)
  sub(/&#10;.*/, "", value)
  return value
}

/^testcase / {
  class = attribute("classname")
  if (class == "") class = attribute("name")
  sub(/.*\./, "", class)
}

/^skipped/ {
  reason = attribute("message")
  sub(/^(Assumption failed: )?(skipped: )?/, "", reason)
  count[class (reason == "" ? "" : ": " reason)]++
}

END { for (each in count) printf "  %s (%d)\n", each, count[each] }
