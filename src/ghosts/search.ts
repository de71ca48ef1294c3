import type { SearchHit } from '../protocol/ghosts/vault-api.js'
import { decodeSaved } from '../protocol/saved-text.js'
import { MODES } from '../protocol/workspace.js'
import type { Database } from '../store/database.js'
import { MAX_VAULT } from './vault/checks.js'
import type { Vault } from './vault/vault.js'

const MAX_CHARACTERS = 1_000_000
const MAX_TERMS = 32

/** FTS5 takes a run of these for one word. With a break that nobody sees after each, a word of them is a phrase. */
const UNSPACED = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Thai}]/gu
const BREAK = '\u200b'
const spaced = (text: string): string => text.replace(UNSPACED, `${BREAK}$&${BREAK}`)

const SEARCH = `SELECT iif(path IS NULL, 'conversation', 'vault') AS source, ifnull(path, message_id) AS place,
    (SELECT json ->> 'createdAt' FROM ghost_messages WHERE id = message_id) AS time,
    snippet(document_words, 1, '', '', '…', 48) AS snippet
  FROM document_words JOIN documents ON documents.id = document_words.rowid
  WHERE document_words MATCH ? AND ghost_id = ? ORDER BY bm25(document_words, 3, 1), documents.id DESC LIMIT ?`

/** Ranked search of one ghost's files and past conversations. */
export class Search {
  constructor(
    private readonly db: Database,
    private readonly ghostId: string,
    private readonly vault: Vault,
  ) {}

  /** Any of the words will do, and what has more of them, or rarer ones, comes first. Quotes make a phrase. */
  async find(words: string, limit: number): Promise<SearchHit[]> {
    const terms = (words.match(/"[^"]+"|[^\s"]+/g) ?? []).filter((term) => /[\p{L}\p{N}]/u.test(term))
    if (terms.length === 0) return []
    await this.vault.settled(({ commit }) => this.#catchUp(commit))
    const quoted = terms.slice(0, MAX_TERMS).map((term) => `"${spaced(term.replace(/["\0]/g, ' '))}"`)
    return this.db.all<SearchHit>(SEARCH, quoted.join(' OR '), this.ghostId, limit).map((hit) => ({
      ...hit,
      snippet: hit.snippet.replaceAll(BREAK, '').slice(0, 1000).toWellFormed().trim(),
    }))
  }

  addConversation(messageId: string, text: string): void {
    this.#add({ messageId }, text)
  }

  /** All that was said in the turn of a message. */
  conversation(messageId: string): string | undefined {
    const sql = `SELECT body FROM documents JOIN document_words ON documents.id = document_words.rowid
      WHERE ghost_id = ? AND message_id = ?`
    return this.db.get<{ body: string }>(sql, this.ghostId, messageId)?.body.replaceAll(BREAK, '')
  }

  async #catchUp(commit: string): Promise<void> {
    const { db, ghostId, vault } = this
    const entries = (await vault.tree(commit)).filter(
      ({ mode, size }) => mode !== MODES.symlink && size <= MAX_VAULT.fileBytes,
    )
    const unindexed = new Map(entries.map((entry) => [entry.path, entry]))
    const sql = 'SELECT id, path, version FROM documents WHERE ghost_id = ? AND path IS NOT NULL'
    for (const { id, path, version } of db.all<{ id: number; path: string; version: string }>(sql, ghostId)) {
      if (unindexed.get(path)?.id === version) unindexed.delete(path)
      else db.run('DELETE FROM documents WHERE id = ?', id)
    }
    for await (const { path, id, bytes } of vault.contents([...unindexed.values()])) {
      const text = decodeSaved(bytes)
      // A binary file is found by its name alone.
      this.#add({ path, version: id }, text.includes('\0') ? '' : text)
    }
  }

  #add({ path, version, messageId }: Partial<Record<'path' | 'version' | 'messageId', string>>, text: string): void {
    const { db, ghostId } = this
    db.transaction(() => {
      const sql = 'INSERT INTO documents (ghost_id, path, version, message_id) VALUES (?, ?, ?, ?) RETURNING id'
      const { id } = db.get(sql, ghostId, path ?? null, version ?? null, messageId ?? null) as { id: number }
      const values = [path ?? '', text.slice(0, MAX_CHARACTERS)].map(spaced)
      db.run('INSERT INTO document_words (rowid, title, body) VALUES (?, ?, ?)', id, ...values)
    })
  }
}
