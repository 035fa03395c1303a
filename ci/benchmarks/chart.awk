# Draws the results as an SVG bar chart of run time over native. Needs results.awk.

function text(x, y, anchor, words, style) {
    gsub(/&/, "\\&amp;", words); gsub(/</, "\\&lt;", words)
    printf "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\"%s>%s</text>\n", x, y, anchor, style, words
}

function box(x, y, width, height, colour) {
    printf "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"%s\"/>\n", x, y, width, height, colour
}

function add_group(name,    r) {
    groups[++group_count] = name
    for (r = 1; r <= runner_count; r++) {
        bar[group_count, r] = name == "geomean" ? geomean("core|wider|aside", runners[r]) : ratio(name, runners[r])
        if (bar[group_count, r] > longest) longest = bar[group_count, r]
    }
}

END {
    WIDTH = 760; LEFT = 90; TOP = 62; BAR = 11; GAP = 9
    colour_count = split("#d9480f #868e96 #1c7ed6 #2f9e44 #9c36b5", colours, " ")
    add_group("geomean")
    for (p = 1; p <= program_count; p++) if (set[programs[p]] != "small") add_group(programs[p])
    scale = (WIDTH - LEFT - 50) / (longest > 1 ? longest : 1)
    pitch = runner_count * BAR + GAP
    height = TOP + group_count * pitch + 20

    printf "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %d\" width=\"%d\" ", WIDTH, height, WIDTH
    print "font-family=\"sans-serif\" font-size=\"12\" fill=\"#212529\">"
    box(0, 0, WIDTH, height, "#fff")
    text(LEFT, 22, "start", "Run time over a native build (shorter is faster)", " font-size=\"15\" font-weight=\"bold\"")
    for (r = 1; r <= runner_count; r++) {
        colour[r] = colours[(r - 1) % colour_count + 1]
        box(LEFT + (r - 1) * 120, 35, BAR, BAR, colour[r])
        text(LEFT + (r - 1) * 120 + 16, 45, "start", runners[r])
    }
    for (g = 1; g <= group_count; g++) {
        y = TOP + (g - 1) * pitch
        text(LEFT - 8, y + (pitch - GAP) / 2 + 4, "end", groups[g], g == 1 ? " font-weight=\"bold\"" : "")
        for (r = 1; r <= runner_count; r++) {
            if (bar[g, r]) {
                box(LEFT, y, bar[g, r] * scale, BAR - 1, colour[r])
                text(LEFT + bar[g, r] * scale + 4, y + 9, "start", sprintf("%.2f", bar[g, r]), " font-size=\"10\"")
            }
            y += BAR
        }
    }
    box(LEFT + scale, TOP - 4, 0.6, group_count * pitch, "#212529")
    text(LEFT + scale, height - 10, "middle", "native")
    print "</svg>"
}
