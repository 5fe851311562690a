// Conveniences only: every page works without this file.

document.addEventListener("click", async ({ target }) => {
  if (!target.matches(".snippet button")) return;
  const text = target.previousElementSibling;
  getSelection().selectAllChildren(text);
  // Browsers offer the clipboard to secure pages only. Elsewhere the text stays selected.
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(text.textContent);
  target.textContent = target.dataset.copied;
});

// A double click or a reload must not send a write, or make a token, a second time.
addEventListener("submit", (event) => {
  if (event.defaultPrevented) return;
  if (event.target.ariaBusy) event.preventDefault();
  event.target.ariaBusy = "true";
});
addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
});
history.replaceState(null, "", location.href);

document.getElementById("result")?.scrollIntoView({ block: "nearest" });
