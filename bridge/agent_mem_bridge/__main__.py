from agent_mem_bridge.main import main

raise SystemExit(main())
