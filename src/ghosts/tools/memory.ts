import * as z from 'zod'
import type { PackTool } from '../../broker/mcp/toolbox.js'
import { HutchError } from '../../protocol/errors.js'
import { inline } from '../../protocol/plain-text.js'
import type { Search } from '../search.js'
import { MEMORIES } from '../vault/entries.js'
import type { Folder } from '../vault/folder.js'
import { edited, fullnessOf, type MemoryEdit } from '../vault/memory.js'
import { tool } from './tool.js'

/** Makes a change to the vault's files, commits it, and shows it to the guest. */
export type Write = <T>(subject: string, change: (files: Folder) => T, signal: AbortSignal) => Promise<T>

const file = z
  .enum(['memory', 'user'])
  .default('memory')
  .describe('"memory" is MEMORY.md, for facts and lessons. "user" is USER.md, for what concerns your owner.')
const text = z.string().trim().min(1).max(20_000).describe('One fact, short, and clear without this conversation.')
const old = z.string().trim().min(1).max(20_000).describe('Any part of the entry that no other entry has.')

const clip = (words: string): string => inline(words.replace(/\s+/g, ' ')).slice(0, 150).toWellFormed()

export function memoryWriters(write: Write): PackTool[] {
  const edit = (verb: string, { file, ...edit }: MemoryEdit & { file: keyof typeof MEMORIES }, signal: AbortSignal) => {
    const memory = MEMORIES[file]
    const change = (files: Folder): string => {
      const path = files.spell(memory.name)
      const after = edited(files.text(path), edit, memory)
      files.setText(path, after)
      return `Saved. ${memory.name} has ${fullnessOf(after, memory)}.`
    }
    return write(`${verb} ${memory.name}: ${clip(edit.text ?? edit.old ?? '')}`, change, signal)
  }
  return [
    tool('memory__add', 'Add an entry to your memory, which is in every prompt.', { file, text }, (input, signal) =>
      edit('Add to', input, signal),
    ),
    tool('memory__replace', 'Replace a whole entry of your memory.', { file, old, text }, (input, signal) =>
      edit('Replace in', input, signal),
    ),
    tool('memory__remove', 'Remove an entry of your memory.', { file, old }, (input, signal) =>
      edit('Remove from', input, signal),
    ),
  ]
}

export function memoryReaders(search: Search, saveFirst: () => Promise<unknown>): PackTool[] {
  const query = z.string().max(2000).describe('Words that it is likely to have. Quotes make a phrase.')
  return [
    tool(
      'memory__search',
      'Search your vault and all your past conversations. The best matches come first.',
      { query, limit: z.number().int().min(1).max(50).default(10) },
      async ({ query, limit }) => {
        await saveFirst()
        const hits = (await search.find(query, limit)).map(
          ({ source, place, time, snippet }) =>
            `[${source === 'vault' ? place : `conversation ${place}, ${time}`}]\n${snippet}`,
        )
        return hits.join('\n\n') || 'Nothing matches.'
      },
    ),
    tool(
      'memory__recall',
      'Read all of a conversation that memory__search has found.',
      { id: z.string() },
      ({ id }) => {
        const conversation = search.conversation(id.trim())
        if (conversation !== undefined) return conversation
        throw new HutchError('not_found', 'There is no such conversation.', 'Give an id from memory__search.')
      },
    ),
  ]
}

/** For a model that has no shell at hand. */
export function noteWriter(write: Write): PackTool {
  const shape = {
    topic: z.string().regex(/^[a-z0-9-]{1,60}$/),
    text: z.string().trim().min(1).max(20_000),
  }
  return tool(
    'memory__note',
    'Append to knowledge/TOPIC.md what is too long for memory.',
    shape,
    ({ topic, text }, signal) => {
      const path = `knowledge/${topic}.md`
      const change = (files: Folder): string => {
        const before = files.get(path)?.bytes ?? Buffer.alloc(0)
        files.setText(path, `${before}${before.length > 0 ? '\n' : ''}${text}\n`)
        return `Saved in ${path}.`
      }
      return write(`Add to ${path}`, change, signal)
    },
  )
}
