SELECT format('after the faults the live pollers were: %s', roles) FROM chaos.run WHERE roles <> 'leader, standby, standby'
