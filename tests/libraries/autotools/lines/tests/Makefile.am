all-local:
	sleep 100000
