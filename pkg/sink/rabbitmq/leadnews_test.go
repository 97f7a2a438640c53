package rabbitmq

import (
	"testing"

	"github.com/presstime/presstime/pkg/article"
	"github.com/presstime/presstime/pkg/delivery"
)

func TestNoMessageUndoesADirectHide(t *testing.T) {
	for _, pending := range []string{delivery.Published, delivery.Up, "article.down", delivery.Resync} {
		item := delivery.Item{Type: pending, Article: article.Article{ID: 1, Version: 5}, Up: true}
		if sent := leadnewsMessages(item); len(sent) > 0 {
			t.Errorf("for %s of a hidden article it sends %v", pending, sent)
		}
		if item.Visible = true; len(leadnewsMessages(item)) != 2 {
			t.Errorf("for %s of a visible article it sends %v", pending, leadnewsMessages(item))
		}
	}
}
