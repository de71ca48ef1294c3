import { addAbortSignal, PassThrough } from 'node:stream'
import { setImmediate as settled } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { Dialogs } from '../../src/cli/tui/dialogs/dialogs.js'
import { picker } from '../../src/cli/tui/dialogs/picker.js'
import { Agenda } from '../../src/cli/tui/ghosts/agenda.js'
import { Approvals } from '../../src/cli/tui/ghosts/approvals.js'
import { GhostPane } from '../../src/cli/tui/ghosts/list.js'
import { Playback } from '../../src/cli/tui/ghosts/playback.js'
import { ghostStatusRows } from '../../src/cli/tui/ghosts/status.js'
import { Tasks } from '../../src/cli/tui/tasks.js'
import { textOf, widthOf } from '../../src/cli/tui/text/line.js'
import { Transcript } from '../../src/cli/tui/transcript/transcript.js'

const ROOM = { width: 70, height: 18 }
const message = (second: number, state: string, more = {}) => ({
  ...{ id: `m${second}`, text: `text ${second}`, source: 'owner', state, steered: false },
  ...{ turn: state === 'queued' ? null : second, createdAt: new Date(second * 1000).toISOString(), ...more },
})

/** A playback, and the daemon's side of each `follow` that it makes. */
function playing() {
  const [agenda, transcript, leaving] = [new Agenda(), new Transcript(), new AbortController()]
  const tasks = new Tasks(() => {})
  const streams = new Map<string, PassThrough>()
  const streamOf = (id: string) => streams.get(id) ?? streams.set(id, new PassThrough({ objectMode: true })).get(id)
  const ghost = { isAtWork: false, cancelled: [] }
  const playback = new Playback(agenda, {
    ...{ transcript, tasks, leaving: leaving.signal, progress() {}, redraw() {} },
    follow: ({ id }, signal) => addAbortSignal(signal, streamOf(id)).on('close', () => streams.delete(id)),
    cancel: async ({ id }) => ghost.cancelled.push(id),
    isAtWork: () => ghost.isAtWork,
  })
  return {
    ...{ ghost, tasks, leaving, playback },
    async hear(...messages) {
      for (const one of messages) agenda.learn(one, false)
      void playback.advance()
      await settled()
    },
    async say(id: string, turn: number, seq: number, text: string, { kind = 'text', ends = false } = {}) {
      streamOf(id)[ends ? 'end' : 'write']({ kind, sessionId: 's', turn, seq, text })
      await settled()
    },
    shown: () =>
      transcript
        .rows({ width: 100, colour: false }, 100)
        .map((row) => textOf(row).trim())
        .filter(Boolean),
  }
}

test('each turn is shown once and in order, however often and late it is heard of', async () => {
  const { hear, say, shown } = playing()
  const heard = [
    ...[message(5, 'queued'), message(2, 'completed'), message(1, 'failed'), message(2, 'running')],
    ...[message(3, 'running'), message(4, 'queued', { source: 'mail' }), message(5, 'cancelled', { turn: null })],
  ]
  await hear(...heard)
  await say('m2', 2, 2, 'second', { ends: true })
  await say('m1', 1, 1, 'first', { ends: true })
  await say('m3', 3, 3, 'half')
  // The connection is made again, and then the daemon is another.
  await say('m3', 3, 3, 'half')
  await say('m3', 4, 9, 'text 4', { kind: 'message' })
  await say('m3', 4, 10, 'whole', { ends: true })
  await hear(...heard, message(3, 'completed'), message(4, 'completed', { steered: true }))
  expect(shown()).toEqual([
    ...['❯ text 1', 'first', '❯ text 2', 'second', '❯ text 3', 'half', expect.stringContaining('cut off')],
    ...[expect.stringContaining('❯ Urgent mail · '), '│ text 4', 'whole'],
  ])
})

test('a message that cannot have its turn holds nothing up, and leaving cancels nothing', async () => {
  const { ghost, hear, say, shown, tasks, leaving, playback } = playing()
  ghost.isAtWork = true
  await hear(message(1, 'queued'))
  expect(tasks.latest.label).toBe('Working')
  ghost.isAtWork = false
  await hear()
  expect(playback.live).toBeUndefined()
  await hear(message(1, 'running'))
  await say('m1', 1, 1, 'at last')
  expect(shown()).toEqual(['❯ text 1', 'at last'])
  leaving.abort()
  tasks.cancelAll()
  await settled()
  expect([ghost.cancelled, tasks.latest]).toEqual([[], undefined])
})

test('a message is labelled by its source, unless it is from here or from before', () => {
  const agenda = new Agenda()
  agenda.sending.push('text 1')
  const all = [{}, {}, { source: 'schedule' }, { source: 'mail' }].map((more, at) => message(at + 1, 'queued', more))
  for (const one of all) agenda.learn(one, true)
  agenda.learn(message(5, 'queued'), false)
  const origins = [undefined, 'From Telegram or another terminal', 'Schedule', 'Urgent mail', undefined]
  expect(agenda.queued.map((one) => agenda.originOf(one))).toEqual(origins)
})

test('an approval that is put aside gets no answer, and Esc cancels its turn', async () => {
  const dialogs = new Dialogs(() => {})
  const done = []
  const approvals = new Approvals(dialogs, {
    answer: async () => done.push('answer'),
    cancelTurn: async () => done.push('cancel'),
    onFailure: (error) => done.push(error),
  })
  const host = { id: 'a', ghost: 'ada', subject: 'host', command: 'example.com:443', expiresAt: '2030-01-01T00:00:00Z' }
  approvals.show([host])
  expect(dialogs.view(ROOM).rows.map(textOf).join('\n')).toMatch(/this host\?\nDenied at [\s\S]*example.com:443/)
  approvals.show([])
  await settled()
  expect([dialogs.isOpen, done]).toEqual([false, []])

  approvals.show([host])
  dialogs.press({ name: 'escape' })
  await settled()
  approvals.show([host])
  expect([dialogs.isOpen, done]).toEqual([false, ['cancel']])
})

test('the pane keeps its width, and the open ghost in sight, among 200', () => {
  const ghosts = Array.from({ length: 200 }, (_, at) => ({
    name: `${at}-${'x'.repeat(36)}`,
    state: 'idle',
    unreadMail: at,
  }))
  const pane = new GhostPane({ ghosts, approvals: [{ ghost: ghosts[151].name }] }, () => ghosts[150].name)
  const rows = pane.rows(12)
  expect(rows.map(widthOf)).toEqual(Array(12).fill(pane.width))
  expect(rows.map(textOf).join('\n')).toMatch(/❯○ 150-x+… .* idle │ \n ! 151-.* approval[\s\S]*and 191 more/)
  expect(pane.nameAt(rows.findIndex((row) => textOf(row).startsWith('❯')))).toBe(ghosts[150].name)
})

test("a picker's selection stays on its item when the list changes", () => {
  const names = ['b', 'c']
  const chosen = []
  const dialog = picker('Ghosts', () => names.map((name) => ({ label: name, value: name })))((name) =>
    chosen.push(name),
  )
  dialog.press({ name: 'down' })
  names.unshift('a')
  dialog.view(ROOM, true)
  dialog.press({ name: 'enter' })
  expect(chosen).toEqual(['c'])
})

test("a ghost's status line has what it has spent against its budget", () => {
  const info = { name: 'ada', model: 'anthropic/claude-sonnet-4-6', harness: 'builtin', backend: 'vm' }
  const at = (width: number, budget: object) =>
    ghostStatusRows({ ...info, today: { budget, costUsd: 0.5, tokens: 1200, requests: 3 } }, 'bees', width).map(textOf)
  expect(at(70, { costUsd: 2 })).toEqual(['ada · claude-sonnet-4-6 · builtin · vm · bees · $0.50 of $2.00 today'])
  expect(at(78, { tokens: 50_000 })).toEqual(['ada · claude-sonnet-4-6 · vm · bees · $0.50, 1.2k of 50k tokens today'])
})
