import type { HutchError } from '../protocol/errors.js'
import { inline } from '../protocol/plain-text.js'
import { refusal } from './refusals.js'
import type { Paging } from './shapes/fields.js'

export interface Page<Item> {
  object: 'list'
  data: Item[]
  first_id: string | null
  last_id: string | null
  has_more: boolean
}

export const badCursor = (after: string): HutchError =>
  refusal('after', `"${inline(after)}" is not a place in this list.`, 'Give the id of the last item of a page.')

/** Reads one more than `limit`, and no further. With `after`, it starts behind the item of that id. */
export function pageOf<Item extends { id: string }>(items: Iterable<Item>, limit: number, after?: string): Page<Item> {
  const read: Item[] = []
  let hasBegun = !after
  for (const item of items) {
    if (hasBegun && read.push(item) > limit) break
    hasBegun ||= item.id === after
  }
  if (after && !hasBegun) throw badCursor(after)
  const data = read.slice(0, limit)
  const ends = { first_id: data[0]?.id ?? null, last_id: data.at(-1)?.id ?? null }
  return { object: 'list', data, ...ends, has_more: read.length > limit }
}

/** `items` are oldest first. */
export const inOrder = <Item>(items: Item[], order: Paging['order']): Item[] =>
  order === 'asc' ? items : items.toReversed()

export const mapPage = <Row, Item>(page: Page<Row>, show: (row: Row) => Item): Page<Item> => ({
  ...page,
  data: page.data.map((row) => show(row)),
})
