// SPDX-License-Identifier: MIT
// Zoom and search for a flame graph. Names from the trace are only ever read and set as text.
(function () {
    "use strict";
    const NARROW_PIXELS = 14;
    const graph = document.getElementById("flamegraph");
    const details = document.getElementById("details");
    const matched = document.getElementById("matched");
    const reset = document.getElementById("reset");

    // Parents come before their children, so those below a frame lie between it and its `end`.
    const frames = [];
    const byElement = new Map();
    const path = [];
    for (const element of graph.querySelectorAll(".frame")) {
        const depth = Number(element.dataset.depth);
        const frame = {
            element,
            index: frames.length,
            name: element.querySelector("text").textContent,
            start: BigInt(element.dataset.start),
            weight: Number(element.dataset.weight),
        };
        path.length = depth;
        path.push(frame);
        frames.push(frame);
        path.forEach((open) => { open.end = frames.length; });
        byElement.set(element, frame);
    }
    const holds = (outer, inner) => outer.index <= inner.index && inner.index < outer.end;
    let focus = frames[0];

    function addSearchBox() {
        const holder = document.createElementNS(graph.namespaceURI, "foreignObject");
        const box = document.createElementNS("http://www.w3.org/1999/xhtml", "input");
        for (const [name, value] of Object.entries({ x: "83%", y: 8, width: "16%", height: 26 }))
            holder.setAttribute(name, value);
        box.id = "search";
        box.type = "search";
        box.placeholder = "Search (text or regex)";
        holder.appendChild(box);
        graph.appendChild(holder);
        return box;
    }
    const box = addSearchBox();

    // C++ names are full of characters that mean something in a pattern, so the text counts too.
    function makeTest(text) {
        const flags = text === text.toLowerCase() ? "i" : "";
        try {
            const pattern = new RegExp(text, flags);
            return (name) => name.includes(text) || pattern.test(name);
        } catch (notAPattern) {
            return (name) => name.includes(text);
        }
    }

    function search() {
        const test = makeTest(box.value);
        let weight = 0;
        let countedUntil = 0;
        for (const frame of frames) {
            const found = box.value !== "" && frame.index > 0 && test(frame.name);
            frame.element.classList.toggle("match", found);
            // A match within a match, as in recursion, counts once.
            if (found && frame.index >= countedUntil) {
                weight += frame.weight;
                countedUntil = frame.end;
            }
        }
        matched.textContent = box.value && frames.length
            ? "Matched: " + (100 * weight / frames[0].weight).toFixed(2) + "%" : "";
    }

    function zoom(target) {
        if (!target)
            return;
        focus = target;
        const pixels = graph.getBoundingClientRect().width;
        for (const frame of frames) {
            const inner = holds(focus, frame);
            const outer = !inner && holds(frame, focus);
            const share = inner ? frame.weight / focus.weight : 1;
            const left = inner ? Number(frame.start - focus.start) / focus.weight : 0;
            frame.element.classList.toggle("hidden", !inner && !outer);
            frame.element.classList.toggle("outer", outer);
            frame.element.classList.toggle("narrow", share * pixels < NARROW_PIXELS);
            frame.element.setAttribute("x", (100 * left).toFixed(4) + "%");
            frame.element.setAttribute("width", (100 * share).toFixed(4) + "%");
        }
        reset.classList.toggle("hidden", focus === frames[0]);
    }

    const frameOf = (event) => byElement.get(event.target.closest(".frame"));
    graph.addEventListener("click", (event) => {
        zoom(event.target === reset ? frames[0] : frameOf(event));
    });
    graph.addEventListener("mouseover", (event) => {
        const frame = frameOf(event);
        details.textContent = frame ? frame.element.querySelector("title").textContent : "";
    });
    box.addEventListener("input", search);
    window.addEventListener("resize", () => zoom(focus));
    window.addEventListener("keydown", (event) => {
        if (event.key === "Escape") {
            box.value = "";
            search();
            zoom(frames[0]);
        } else if ((event.key === "/" && event.target !== box) ||
                   (event.key === "f" && (event.ctrlKey || event.metaKey))) {
            event.preventDefault();
            box.focus();
        }
    });
    graph.setAttribute("width", "100%");
    zoom(focus);
})();
