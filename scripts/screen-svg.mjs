// Draws what `tmux capture-pane -e` prints. Each word is placed at its cell, so any monospaced font will do.

const CELL = { width: 8.4, height: 18 }
const MARGIN = 16
/** By SGR code. 39 is the default. @type {Record<number, string>} */
const COLOURS = {
  31: '#ff7b72',
  32: '#7ee787',
  33: '#e3b341',
  34: '#79c0ff',
  35: '#d2a8ff',
  36: '#56d4dd',
  39: '#e6edf3',
}
const PLAIN = { colour: 39, bold: false, dim: false, italic: false }
/** @type {Record<number, Partial<typeof PLAIN>>} */
const CODES = {
  0: PLAIN,
  1: { bold: true },
  2: { dim: true },
  3: { italic: true },
  22: { bold: false, dim: false },
  23: { italic: false },
}

/** Fonts leave gaps between these, so they are paths from the middle of the cell. @type {Record<string, string>} */
const LINES = {
  '─': 'm-4.2 0h8.4',
  '│': 'm0-9v18',
  '╭': 'm4.2 0q-4.2 0-4.2 4.2v4.8',
  '╮': 'm-4.2 0q4.2 0 4.2 4.2v4.8',
  '╰': 'm4.2 0q-4.2 0-4.2-4.2v-4.8',
  '╯': 'm-4.2 0q4.2 0 4.2-4.2v-4.8',
}

/** @param {string} text */
const escaped = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`)

/** @param {string} screen Its characters must each be one cell wide. @param {number} columns */
export function svgOf(screen, columns) {
  const rows = screen.trimEnd().split('\n')
  const shapes = []
  let style = PLAIN
  for (const [row, line] of rows.entries()) {
    const y = MARGIN + (row + 0.5) * CELL.height
    let column = 0
    // biome-ignore lint/suspicious/noControlCharactersInRegex: colours are control sequences
    for (const [run, codes] of line.matchAll(/\x1b\[([\d;]*)m| +|[─│╭╮╰╯]+|[^\x1b ─│╭╮╰╯]+/g)) {
      if (codes !== undefined) {
        for (const code of codes.split(';').map(Number))
          style = Object.assign({}, style, code in COLOURS ? { colour: code } : CODES[code])
        continue
      }
      const characters = [...run]
      const xAt = (/** @type {number} */ at) => Number((MARGIN + (column + at) * CELL.width).toFixed(1))
      const paint = `"${COLOURS[style.colour]}"${style.dim ? ' opacity=".6"' : ''}`
      const font = `${style.bold ? ' font-weight="bold"' : ''}${style.italic ? ' font-style="italic"' : ''}`
      if (run.charAt(0) in LINES) {
        const path = characters.map((character, at) => `M${xAt(at + 0.5)} ${y}${LINES[character]}`).join('')
        shapes.push(`<path d="${path}" fill="none" stroke=${paint}/>`)
      } else if (run.trim()) {
        shapes.push(`<text x="${xAt(0)}" y="${y + 5}" fill=${paint}${font}>${escaped(run)}</text>`)
      }
      column += characters.length
    }
  }
  const [width, height] = [Math.ceil(columns * CELL.width + 2 * MARGIN), rows.length * CELL.height + 2 * MARGIN]
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" font-family="Menlo, 'DejaVu Sans Mono', 'Liberation Mono', Consolas, monospace" font-size="14">
<title>Hutch's terminal UI, asking whether a command may run</title>
<rect width="100%" height="100%" rx="8" fill="#0d1117"/>
${shapes.join('\n')}
</svg>
`
}
