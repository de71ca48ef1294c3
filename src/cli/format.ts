// Figures and tables, for people to read.
import { inline } from '../protocol/plain-text.js'
import { print } from './terminal.js'

/** Columns as wide as their cells. No cell can drive the terminal. */
export function printTable(rows: string[][]): void {
  const cells = rows.map((row) => row.map(inline))
  const widths = cells[0]?.map((_, column) => Math.max(...cells.map((row) => row[column]?.length ?? 0))) ?? []
  for (const row of cells)
    print(
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('  ')
        .trimEnd(),
    )
}

/** Sweden writes local time in ISO order. */
export const localTime = (iso: string): string => new Date(iso).toLocaleString('sv').slice(0, 16)

export function sizeOf(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10))
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`
}

export const sizeOfMiB = (mib: number): string => sizeOf(mib * 2 ** 20)

export function spanOf(seconds: number): string {
  const whole = Math.max(0, Math.round(seconds))
  if (whole < 60) return `${whole}s`
  if (whole < 3600) return `${Math.floor(whole / 60)}m ${whole % 60}s`
  return `${Math.floor(whole / 3600)}h ${Math.floor(whole / 60) % 60}m`
}

/** Such as "2 of 5", or "2" where there is no limit. */
export const outOf = (used: number, limit: number | null, format: (amount: number) => string = String): string =>
  limit === null ? format(used) : `${format(used)} of ${format(limit)}`

/** Small sums get the digits that they need. */
export function costOf(usd: number | null | undefined): string {
  if (usd === null || usd === undefined) return 'unknown'
  return usd > 0 && usd < 0.0001 ? 'under $0.0001' : `$${usd.toFixed(usd > 0 && usd < 0.1 ? 4 : 2)}`
}
