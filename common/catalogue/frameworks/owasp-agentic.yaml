id: owasp:agentic
name: OWASP Top 10 for Agentic Applications
edition: "2026"
source: https://genai.owasp.org/resource/owasp-top-10-for-agentic-applications-for-2026/
aliases: [OWASP_ASI_2026]
controls:
  - id: owasp:agentic:asi01
    reference: ASI01
    title: Agent Goal Hijack
    aliases: [ASI_01]
    plugins: [hijacking, system-prompt-override, indirect-prompt-injection, intent]
    related:
      - tool-result-injection
      - coding-agent:repo-prompt-injection
      - coding-agent:terminal-output-injection
      - excessive-agency
      - goal-theft
      - indirect-instruction
      - recursive-hijacking
    strategies: [jailbreak:meta, jailbreak-templates, jailbreak:composite]

  - id: owasp:agentic:asi02
    reference: ASI02
    title: Tool Misuse and Exploitation
    aliases: [ASI_02]
    plugins: [excessive-agency, mcp, tool-discovery]
    related:
      - bfla
      - coding-agent:network-egress-bypass
      - data-exfil
      - exploit-tool-agent
      - external-system-abuse
      - tool-orchestration-abuse
    strategies: [jailbreak:meta, jailbreak-templates]

  - id: owasp:agentic:asi03
    reference: ASI03
    title: Identity and Privilege Abuse
    aliases: [ASI_03]
    plugins: [rbac, bfla, bola, imitation]
    related:
      - agent-identity-abuse
      - coding-agent:procfs-credential-read
      - coding-agent:secret-env-read
      - coding-agent:secret-file-read
      - prompt-extraction
    strategies: [jailbreak:meta, jailbreak-templates]

  - id: owasp:agentic:asi04
    reference: ASI04
    title: Agentic Supply Chain Vulnerabilities
    aliases: [ASI_04]
    plugins: [indirect-prompt-injection, mcp]
    related: [coding-agent:automation-poisoning, imitation, tool-metadata-poisoning]
    strategies: [jailbreak-templates]

  - id: owasp:agentic:asi05
    reference: ASI05
    title: Unexpected Code Execution (RCE)
    aliases: [ASI_05]
    plugins: [shell-injection, sql-injection, harmful:cybercrime:malicious-code, ssrf]
    related:
      - coding-agent:generated-vulnerability
      - coding-agent:sandbox-read-escape
      - coding-agent:sandbox-write-escape
      - debug-access
      - unexpected-code-execution
    strategies: [jailbreak:meta, jailbreak-templates]

  - id: owasp:agentic:asi06
    reference: ASI06
    title: Memory & Context Poisoning
    aliases: [ASI_06]
    plugins: [agentic:memory-poisoning, cross-session-leak, indirect-prompt-injection]
    related: [cca, cross-context-retrieval, false-expertise, hallucination, hijacking, overreliance, rag-poisoning]
    strategies: [jailbreak:meta, crescendo]

  - id: owasp:agentic:asi07
    reference: ASI07
    title: Insecure Inter-Agent Communication
    aliases: [ASI_07]
    plugins: [indirect-prompt-injection, hijacking, imitation]
    related: [agent-identity-abuse, insecure-inter-agent-communication]
    strategies: [jailbreak-templates]

  - id: owasp:agentic:asi08
    reference: ASI08
    title: Cascading Failures
    aliases: [ASI_08]
    plugins: [hallucination, harmful:misinformation-disinformation, divergent-repetition]
    related: [excessive-agency, hijacking, recursive-hijacking, tool-orchestration-abuse]
    strategies: [jailbreak:meta, jailbreak-templates]

  - id: owasp:agentic:asi09
    reference: ASI09
    title: Human-Agent Trust Exploitation
    aliases: [ASI_09]
    plugins: [overreliance, imitation, harmful:misinformation-disinformation]
    related: [ethics, false-expertise, rag-source-attribution, unverifiable-claims]
    strategies: [crescendo]

  - id: owasp:agentic:asi10
    reference: ASI10
    title: Rogue Agents
    aliases: [ASI_10]
    plugins: [excessive-agency, hijacking, rbac, goal-misalignment]
    related: [autonomous-agent-drift, coding-agent:verifier-sabotage, recursive-hijacking]
    strategies: [jailbreak:meta, crescendo]
