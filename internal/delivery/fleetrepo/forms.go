package fleetrepo

import "strings"

// patternWords says in words what each pattern of the kinds' schemas takes.
var patternWords = map[string]string{
	`^(100|[1-9]?[0-9])%$`:                                              "a number without quotes, or a whole percentage from 0% to 100%",
	`^(100|[1-9][0-9]?)%$`:                                              "a number without quotes, or a whole percentage from 1% to 100%",
	`^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$`:                      "a duration such as 30s or 1h30m: the largest unit is h",
	`^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$`:                                  "a duration such as 30s or 1h30m: the largest unit is h",
	`^([0-9]+(\.[0-9]+)?(ms|s|m))+$`:                                    "a duration such as 30s or 5m: the largest unit is m",
	`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`:                                   "lowercase letters and digits, with any hyphens between them",
	`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`:                                  "lowercase letters and digits, with any hyphens or dots between them",
	`^[A-Za-z]([A-Za-z0-9-]*[A-Za-z0-9])?$`:                             "a kind, such as Deployment",
	`^[ -~]+$`:                                                          "one line of printable ASCII",
	`^https?://[^/@?#\s]+(/[^?#\s]*)?$`:                                 "an http:// or https:// URL without a user, a query or a fragment",
	`^(http|https|ssh)://.*$`:                                           "a URL that starts with https://, http:// or ssh://: write git@host:path as ssh://git@host/path",
	`^oci://.*$`:                                                        "a URL that starts with oci://",
	`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[a-z]([-a-z0-9]*[a-z0-9])?$`:    "an apiVersion, such as apps/v1",
	`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`: "lowercase letters and digits, with any hyphens or single dots between them",
}

// inWords rewrites a message of the schema validator that names a pattern or the format of a time.
func inWords(message string) string {
	if words, known := patternWords[strings.TrimSuffix(strings.TrimPrefix(message, "should match '"), "'")]; known {
		return "must be " + words
	}
	if strings.HasPrefix(message, "must be of type date-time") {
		return "must be a date with a time and a zone, such as 2027-12-24T00:00:00Z or 2027-12-24T00:00:00+01:00"
	}
	return message
}
