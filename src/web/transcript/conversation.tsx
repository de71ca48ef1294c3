import { ArrowDown } from 'lucide-react'
import { type ReactNode, useRef, useState } from 'react'
import { Button } from '../ui/button.js'
import { Problem, Waiting } from '../ui/states.js'
import type { Log, LogView } from './log.js'

/** It is laid out from the bottom, so the browser itself keeps its end in sight for as long as the reader is there. */
export function Conversation({ view, log, children }: { view: LogView; log?: Log; children: ReactNode }): ReactNode {
  const scroller = useRef<HTMLElement>(null)
  const [isAbove, setAbove] = useState(false)
  return (
    <div className="conversation">
      <section
        ref={scroller}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
        tabIndex={0}
        aria-label="Conversation"
        onScroll={(event) => setAbove(event.currentTarget.scrollTop < -300)}
      >
        <div className="measure turns">
          {view.hasEarlier && (
            <Button kind="quiet" onClick={log?.showEarlier}>
              Show earlier turns
            </Button>
          )}
          {view.turns ? children : !view.error && <Waiting />}
          {!(view.turns && view.error?.code === 'daemon_unavailable') && <Problem error={view.error} />}
        </div>
      </section>
      {isAbove && (
        <Button icon={ArrowDown} label="Go to the end" onClick={() => scroller.current?.scrollTo({ top: 0 })} />
      )}
    </div>
  )
}
