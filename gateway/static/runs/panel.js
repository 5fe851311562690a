// Keeps a plan in the panel and follows its steps. Every form here works without this file.

(() => {
  const POLL_MILLISECONDS = 1000;
  const ask = document.getElementById("copilot-form");
  const pause = () => new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));

  async function fetchCard(url, place, options) {
    const headers = { "X-Run-Card": place.closest(".panel") ? "panel" : "page" };
    const response = await fetch(url, { ...options, headers, redirect: "error" });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    showWaiting(response.headers.get("X-Runs-Waiting"));
    const holder = document.createElement("template");
    holder.innerHTML = await response.text();
    return holder.content.firstElementChild;
  }

  function showWaiting(count) {
    const badge = document.querySelector("#copilot-waiting .badge");
    const section = badge.closest("section");
    badge.textContent = count;
    section.hidden = count === "0" && !section.querySelector("[data-run]");
  }

  function show(card, place) {
    // A screen reader would read out an unchanged card again.
    if (!card.isEqualNode(place.firstElementChild)) place.replaceChildren(card);
  }

  async function follow(url, place, isOver = () => false) {
    for (await pause(); !isOver(); await pause()) {
      const card = await fetchCard(url, place).catch(() => null);
      if (isOver() || !card || card.dataset.state === "plan_ready") continue;
      show(card, place);
      if (card.dataset.state !== "executing") return;
    }
  }

  async function send(form, place, runUrl) {
    let isOver = false;
    if (runUrl) follow(runUrl, place, () => isOver);
    const body = new URLSearchParams(new FormData(form));
    const card = await fetchCard(form.action, place, { method: "POST", body }).finally(() => {
      isOver = true;
    });
    // Results need the width of a page.
    if (!place.closest(".panel") || "isAnswer" in card.dataset) return location.assign(card.dataset.run);
    show(card, place);
    place.firstElementChild.focus();
    if (card.dataset.state === "executing") follow(card.dataset.run, place);
    if (form !== ask) return;
    ask.elements.key.value = crypto.getRandomValues(new Uint32Array(4)).join("-");
    if (card.dataset.state !== "blocked") ask.elements.request.value = "";
  }

  document.addEventListener("submit", async (event) => {
    const form = event.target;
    const card = form.closest("[data-run]");
    if (form !== ask && !card) return;
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    const place = card?.parentElement ?? document.getElementById("copilot-run");
    try {
      await send(form, place, card?.dataset.run);
    } catch {
      // The page then says what went wrong. Sending twice is safe: a plan runs only once.
      if (form.isConnected) form.submit();
      else location.assign(card.dataset.run);
    }
    form.ariaBusy = null;
  });

  ask.elements.request.addEventListener("keydown", (event) => {
    // In a Chinese input method, Enter picks a word.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    event.preventDefault();
    ask.requestSubmit();
  });

  const running = document.querySelector("main [data-state=executing]");
  if (running) follow(running.dataset.run, running.parentElement).then(() => location.reload());
})();
