package browser

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// pollEvery is the pause between two looks at a page.
const pollEvery = 50 * time.Millisecond

// finder defines find(selector, texts): the first visible element that matches a CSS selector and has all the texts.
// Any run of white space, in either, counts as one space. Each use finds and acts in one script, as a live page replaces its nodes.
const finder = `
const spaced = (text) => text.replace(/\s+/g, " ");
const textOf = (element) => spaced(element.innerText ?? element.textContent).trim();
const all = (selector) => [...document.querySelectorAll(selector)].filter((element) => element.checkVisibility());
const find = (selector, texts) => all(selector).find((element) => (texts ?? []).every((text) => textOf(element).includes(spaced(text))));`

// script returns an expression that runs a function's body with the arguments selector and texts.
func script(body, selector string, texts []string) string {
	arguments, _ := json.Marshal([]any{selector, texts}) // Strings always can be.
	return fmt.Sprintf("((selector, texts) => {%s\n%s})(...%s)", finder, body, arguments)
}

// Go opens an address, waits until it has loaded, and returns its HTTP status.
func (tab *Tab) Go(url string) int {
	tab.t.Helper()
	response := must(tab, chromedp.NavigateResponse(url))
	if response == nil {
		tab.check(fmt.Errorf("%s loaded no new page", url))
		return 0
	}
	return int(response.Status)
}

// URL returns what the address bar shows.
func (tab *Tab) URL() string {
	tab.t.Helper()
	return must(tab, chromedp.Location())
}

// Eval returns the value of a JavaScript expression, once it has one if it is a promise. T is any to ignore it.
func Eval[T any](tab *Tab, expression string) T {
	tab.t.Helper()
	return must(tab, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Wait waits until a JavaScript expression is true, on this page or a later one.
func (tab *Tab) Wait(expression string) {
	tab.t.Helper()
	tab.poll(expression, "Boolean("+expression+")")
}

func (tab *Tab) poll(what, expression string) {
	tab.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(pollEvery) {
		// It fails while one page gives way to the next.
		done, err := run(tab, chromedp.Evaluate[bool](`document.readyState === "complete" && `+expression))
		if done {
			return
		}
		if time.Now().After(deadline) || tab.ctx.Err() != nil {
			tab.check(errors.Join(fmt.Errorf("gave up waiting for %s", what), err))
		}
	}
}

// WaitText waits until one visible element matches a CSS selector and has all the texts, if any.
func (tab *Tab) WaitText(selector string, texts ...string) {
	tab.t.Helper()
	tab.poll(fmt.Sprintf("%s with %q", selector, texts), script("return Boolean(find(selector, texts))", selector, texts))
}

// WaitGone waits until no visible element matches a CSS selector and has all the texts, if any.
func (tab *Tab) WaitGone(selector string, texts ...string) {
	tab.t.Helper()
	tab.poll(fmt.Sprintf("the end of %s with %q", selector, texts), script("return !find(selector, texts)", selector, texts))
}

// Text returns the text that the visible elements which match a CSS selector have now, a line for each.
func (tab *Tab) Text(selector string) string {
	tab.t.Helper()
	return strings.Join(Eval[[]string](tab, script("return all(selector).map(textOf)", selector, nil)), "\n")
}

// reach waits for an element that a pointer could press: one that is enabled, and that nothing covers. It gives it the
// focus, and runs a statement with it.
func (tab *Tab) reach(selector string, texts []string, statement string) {
	tab.t.Helper()
	tab.poll(fmt.Sprintf("%s with %q to be within reach", selector, texts), script(`
const element = find(selector, texts);
if (!element || element.disabled) return false;
element.scrollIntoView({block: "center", inline: "center", behavior: "instant"});
const box = element.getClientRects()[0];
if (!element.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2))) return false;
element.focus();
`+statement+`;
return true`, selector, texts))
}

// Click presses the element that WaitText would find. If that leads to another page, use Follow.
func (tab *Tab) Click(selector string, texts ...string) {
	tab.t.Helper()
	tab.reach(selector, texts, "element.click()")
}

// Follow presses a link or a form's button, and waits until the next page has loaded.
func (tab *Tab) Follow(selector string, texts ...string) {
	tab.t.Helper()
	tab.reach(selector, texts, "window.leftBehind = true; element.click()")
	tab.poll(fmt.Sprintf("the page after %s with %q", selector, texts), "!window.leftBehind")
}

// Type replaces the text of a field at once, as a paste does.
func (tab *Tab) Type(selector, text string) {
	tab.t.Helper()
	tab.reach(selector, nil, "element.select()")
	if text == "" {
		tab.Key(kb.Backspace)
		return
	}
	_, err := chromedp.Call(tab.ctx, input.InsertText, input.InsertTextParams{Text: text})
	tab.check(err)
}

// Choose picks the option of a menu that has a value.
func (tab *Tab) Choose(selector, value string) {
	tab.t.Helper()
	tab.reach(selector, nil, fmt.Sprintf(`if (![...element.options].some((option) => option.value === %[1]q)) return false;
element.value = %[1]q;
for (const type of ["input", "change"]) element.dispatchEvent(new Event(type, {bubbles: true}))`, value))
}

// Key presses keys, one for each rune, where the focus is. chromedp's package kb names the special ones.
func (tab *Tab) Key(keys string) {
	tab.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		// chromedp sends the character apart from the key, so a page that cancels the key would still get it.
		if len(events) == 3 {
			events[0].Text = events[1].Text
			events = slices.Delete(events, 1, 2)
		}
		for _, event := range events {
			_, err := chromedp.Call(tab.ctx, input.DispatchKeyEvent, *event)
			tab.check(err)
		}
	}
}
