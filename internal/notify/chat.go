package notify

import (
	"strings"

	"github.com/saltern/saltern/internal/postgres"
)

const (
	// maxSlackBytes is just under Slack's limit for a section.
	maxSlackBytes = 2900
	// maxTeamsBlocks keeps a card of many short lines under the 28 KB that Teams takes.
	maxTeamsBlocks = 40
)

// slackPayload has blocks for Slack, and the same as text for services that copy only its simplest form.
func slackPayload(message Message, link string) object {
	// The zero-width spaces break up the mentions and Markdown links that those services would act on.
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "](", "]\u200b(").Replace
	text := postgres.Clip(escape(paragraphs(message.Title, message.Text)), maxSlackBytes)
	blocks := []object{{"type": "section", "text": object{"type": "plain_text", "text": text, "emoji": false}}}
	if link != "" {
		link = "<" + strings.NewReplacer("&", "&amp;", "<", "%3C", ">", "%3E", "|", "%7C").Replace(link) + "|Open in Saltern>"
		blocks = append(blocks, object{"type": "section", "text": object{"type": "mrkdwn", "text": link}})
	}
	return object{"text": paragraphs(text, link), "mrkdwn": false, "blocks": blocks, "unfurl_links": false, "unfurl_media": false}
}

// teamsPayload is an Adaptive Card in the envelope that a Teams workflow takes. Its words are
// text runs, in which Markdown has no effect, so that a minion's name cannot become a link.
func teamsPayload(message Message, link string) object {
	block := func(run object) object {
		run["type"] = "TextRun"
		return object{"type": "RichTextBlock", "inlines": []object{run}}
	}
	body := []object{block(object{"text": message.Title, "weight": "Bolder", "size": "Medium"})}
	// A run shows a line break as a space.
	for _, line := range strings.SplitN(message.Text, "\n", maxTeamsBlocks) {
		if line = strings.TrimSpace(line); line != "" {
			body = append(body, block(object{"text": line}))
		}
	}
	card := object{"$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2", "body": body}
	if link != "" {
		card["actions"] = []object{{"type": "Action.OpenUrl", "title": "Open in Saltern", "url": link}}
	}
	return object{"type": "message", "attachments": []object{{"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": nil, "content": card}}}
}
