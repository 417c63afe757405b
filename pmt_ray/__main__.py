from pmt_ray.cli import main

main()
