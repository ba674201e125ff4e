package changecheck

// Recipe is a start on the settings for one product. A site puts in its own host and account.
type Recipe struct {
	Name string
	Settings
}

// Recipes are those that the manual explains. Each holds the answer to the reference, so that no other change's yes counts.
func Recipes() []Recipe {
	return []Recipe{
		{"ServiceNow", Settings{
			URL:        "https://INSTANCE.service-now.com/api/now/table/change_request?number={reference}&sysparm_fields=number,state&sysparm_limit=1",
			Conditions: []Condition{{"result.0.number", []string{Placeholder}}, {"result.0.state", []string{"-2", "-1"}}},
		}},
		{"Jira", Settings{
			URL:        "https://SITE.atlassian.net/rest/api/3/issue/{reference}?fields=status",
			Conditions: []Condition{{"key", []string{Placeholder}}, {"fields.status.name", []string{"Awaiting implementation", "Implementing"}}},
		}},
	}
}
