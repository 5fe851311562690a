"use strict";
{
  const each = (selector, act) => document.querySelectorAll(selector).forEach(act);

  // A picker that takes typed values as well as its own choices.
  each("select.values", (select) => django.jQuery(select).select2({ theme: "admin-autocomplete" }));

  // Text left in a picker would be dropped, and the scope would lose that condition.
  each("select.values, select.admin-autocomplete[multiple]", (select) => {
    const picker = django.jQuery(select);
    picker.on("select2:closing", ({ params }) => {
      const search = select.nextElementSibling.querySelector(".select2-search__field");
      const typed = search.value.trim();
      if (!typed || params.args?.originalSelect2Event || picker.val().includes(typed)) return;
      select.add(new Option(typed, typed, true, true));
      picker.trigger("change");
    });
  });

  // A select that offers only the group named after another field's value.
  each("select[data-follows]", (select) => {
    const leader = document.getElementById(select.dataset.follows);
    const [blank, ...groups] = select.children;
    const follow = () => {
      const chosen = select.value;
      const options = groups.find((group) => group.label === leader.value)?.children ?? [];
      select.replaceChildren(blank, ...[...options].map((option) => option.cloneNode(true)));
      select.value = chosen;
      if (select.selectedIndex < 0) select.value = "";
    };
    leader.addEventListener("change", follow);
    follow();
  });

  // The scope being built, read back as a sentence.
  each("output.readback", (output) => {
    const form = output.closest("form");
    let latest = 0;
    const read = async () => {
      const asked = ++latest;
      const response = await fetch(output.dataset.url, { method: "POST", body: new FormData(form) });
      const { sentence, reach } = await response.json();
      if (asked !== latest) return;
      output.firstElementChild.textContent = sentence;
      output.lastElementChild.textContent = reach;
    };
    // Select2 announces its changes through jQuery alone.
    django.jQuery(form).on("change", read);
    read();
  });

  // Only the changed cells are sent, however large the matrix.
  each("form.matrix", (form) => {
    form.addEventListener("formdata", ({ formData }) => {
      for (const [name, value] of [...formData]) if (!value) formData.delete(name);
    });
  });
}
