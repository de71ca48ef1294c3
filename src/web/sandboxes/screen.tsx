// xterm.js, joined to a terminal of a sandbox.
import '@xterm/xterm/css/xterm.css'
import './xterm-styles.js'
import { FitAddon } from '@xterm/addon-fit'
import { Terminal } from '@xterm/xterm'
import { type ReactNode, useEffect, useRef, useState } from 'react'
import type { CommandOutput } from '../../protocol/command-schemas.js'
import { HutchError } from '../../protocol/errors.js'
import { OneAtATime } from '../../protocol/one-at-a-time.js'
import { call, stream } from '../api/client.js'
import { Button } from '../ui/button.js'
import { Problem } from '../ui/states.js'

const RETRY_MS = 1000

/** What a phone's keyboard lacks. */
const KEYS = { Esc: '\x1b', Tab: '\t', '^C': '\x03', '^D': '\x04', Up: '\x1b[A', Down: '\x1b[B' }

interface ScreenProps {
  /** The path of the sandbox's commands. */
  at: string
  pid: number
  onExit(at: string): void
}

export default function Screen({ at, pid, onExit }: ScreenProps): ReactNode {
  const [place, current] = [useRef<HTMLDivElement>(null), useRef<Terminal>(null)]
  const [error, setError] = useState<HutchError>()

  useEffect(() => {
    const [over, fit, element] = [new AbortController(), new FitAddon(), place.current as HTMLElement]
    const terminal = new Terminal({
      ...{ fontFamily: getComputedStyle(element).fontFamily, fontSize: 13 },
      ...{ theme: { background: '#16130f', foreground: '#ece6dc' }, scrollback: 5000, minimumContrastRatio: 4.5 },
      // A link in a guest's output leads nowhere.
      linkHandler: { activate() {} },
    })
    current.current = terminal
    terminal.loadAddon(fit)
    terminal.attachCustomKeyEventHandler(({ key, shiftKey }) => !(key === 'Tab' && shiftKey))
    terminal.open(element)
    terminal.focus()
    const observer = new ResizeObserver(() => fit.fit())
    observer.observe(element)
    void join(terminal, { at, pid }, setError, over.signal).then(() => onExit(at))
    return () => {
      over.abort()
      observer.disconnect()
      terminal.dispose()
    }
  }, [at, pid, onExit])

  return (
    <>
      <Problem error={error} />
      <div className="screen">
        <div ref={place} />
      </div>
      <div className="row keys narrow-only">
        {Object.entries(KEYS).map(([name, keys]) => (
          <Button
            key={name}
            onPointerDown={(event) => event.preventDefault()}
            onClick={() => current.current?.input(keys)}
          >
            {name}
          </Button>
        ))}
      </div>
    </>
  )
}

/** Until its process has ended. After a lost connection the screen is drawn anew, from the output that the guest has kept. */
async function join(
  terminal: Terminal,
  { at, pid }: Omit<ScreenProps, 'onExit'>,
  onTrouble: (error?: HutchError) => void,
  signal: AbortSignal,
): Promise<void> {
  const inOrder = new OneAtATime()
  const tell = (work: () => Promise<unknown> | false): unknown => inOrder.run(work).catch(onTrouble)
  const resize = (): unknown =>
    tell(() => call('POST', `${at}/resize`, { json: { pid, cols: terminal.cols, rows: terminal.rows } }))
  // What is typed while a request is on its way goes into the next one.
  const unsent: BlobPart[] = []
  const type = (keys: BlobPart): void => {
    unsent.push(keys)
    tell(() => unsent.length > 0 && call('POST', `${at}/write?pid=${pid}`, { body: new Blob(unsent.splice(0)) }))
  }
  terminal.onResize(resize)
  // Kept output has the questions that programs once asked the terminal. Its answers would now be typed into the shell.
  let [isDrawing, hasTyped] = [false, false]
  terminal.onData((keys) => {
    if (isDrawing && !hasTyped && keys.startsWith('\x1b')) return
    hasTyped = true
    type(keys)
  })
  terminal.onBinary((units) => type(Uint8Array.from(units, (unit) => unit.charCodeAt(0))))

  async function draw(bytes: Uint8Array): Promise<void> {
    isDrawing = true
    await new Promise<void>((resolve) => terminal.write(bytes, resolve))
    isDrawing = false
  }
  function onData(output: CommandOutput, bytes: Uint8Array): unknown {
    if (output.type !== 'attached') return draw(bytes)
    hasTyped = false
    onTrouble(undefined)
    terminal.reset()
    return void resize()
  }
  while (!signal.aborted) {
    const error = await stream('POST', `${at}/attach`, { json: { pid }, signal, onData }).then(
      () => undefined,
      HutchError.from,
    )
    if (!error || error.code === 'not_found' || signal.aborted) return
    onTrouble(error)
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS))
  }
}
