import { ChevronRight } from 'lucide-react'
import { type ReactNode, useState } from 'react'

interface FoldProps {
  summary: ReactNode
  className?: string
  /** At first. */
  isOpen?: boolean
  children: ReactNode
}

/** What it holds is not rendered while it is closed. */
export function Fold({ summary, className = '', isOpen: startsOpen = false, children }: FoldProps): ReactNode {
  const [isOpen, setOpen] = useState(startsOpen)
  return (
    <details className={`fold ${className}`} open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <ChevronRight className="chevron" />
        {summary}
      </summary>
      {isOpen && <div className="folded">{children}</div>}
    </details>
  )
}
